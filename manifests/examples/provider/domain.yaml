apiVersion: platform.example.org/v1
kind: Domain
metadata:
  name: shop
spec:
  host: shop.example.org
