apiVersion: pkg.crossplane.io/v1
kind: Function
metadata:
  name: function-patch-and-transform
spec:
  package: crossplane-contrib/function-patch-and-transform:v0.10.8
