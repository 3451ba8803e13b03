apiVersion: apps/v1
kind: Deployment
metadata:
  name: whereami
spec:
  replicas: 2
  selector:
    matchLabels: {app: whereami}
  template:
    metadata:
      labels: {app: whereami}
    spec:
      nodeSelector: {tier: web}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: whereami}
      containers:
        - name: server
          image: whereami
          env:
            - name: NODE
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
---
apiVersion: v1
kind: Service
metadata:
  name: whereami
spec:
  type: NodePort
  selector: {app: whereami}
  ports:
    - {port: 80, targetPort: 8000, nodePort: 30080}
