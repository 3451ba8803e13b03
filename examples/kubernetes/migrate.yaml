apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
spec:
  backoffLimit: 2
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: migrate
          image: busybox
          imagePullPolicy: IfNotPresent
          command: [sh, -c, 'for table in users orders; do echo "created table $table"; done']
