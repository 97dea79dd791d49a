apiVersion: real.example.org/v1
kind: Shop
metadata:
  name: books
spec:
  goods: paper
