apiVersion: tilt.dev/v1alpha1
kind: UIButton
metadata: {name: hello}
spec:
  text: Hello
  location: {componentType: Global, componentID: nav}
