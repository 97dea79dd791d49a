apiVersion: platform.example.org/v1
kind: Domain
metadata:
  name: shop
  namespace: default
spec:
  host: shop.example.org
