kind: workload
name: shop
spec:
  type: standard
  containers: [{name: main, image: '//image/shop:1', ports: [{number: 8080}]}]
---
kind: workload
name: redis
spec:
  type: standard
  containers: [{name: main, image: 'redis:7', ports: [{number: 6379, protocol: tcp}]}]
