apiVersion: apps/v1
kind: Deployment
metadata:
  name: go-service
spec:
  selector:
    matchLabels: {app: go-service}
  template:
    metadata:
      labels: {app: go-service}
    spec:
      containers:
        - name: server
          image: go-service
          ports:
            - containerPort: 8000
