apiVersion: tilt.dev/v1alpha1
kind: Cmd
metadata: {name: hello}
spec: {args: [echo, hello]}
