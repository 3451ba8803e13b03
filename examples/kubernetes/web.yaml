apiVersion: v1
kind: ConfigMap
metadata:
  name: greeting
data:
  GREETING: Hello
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 2
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      terminationGracePeriodSeconds: 2
      containers:
        - name: web
          image: busybox
          imagePullPolicy: IfNotPresent
          envFrom:
            - configMapRef: {name: greeting}
          command:
            - sh
            - -c
            - |
              trap exit TERM
              mkdir -p /www
              printf '%s from %s' "$GREETING" "$HOSTNAME" > /www/index.html
              echo "$HOSTNAME is serving"
              httpd -f -p 8000 -h /www & wait
          ports:
            - {name: http, containerPort: 8000}
          readinessProbe:
            tcpSocket: {port: http}
            periodSeconds: 1
---
apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  selector: {app: web}
  ports:
    - {port: 80, targetPort: http}
