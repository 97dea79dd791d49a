apiVersion: platform.example.org/v1
kind: Site
metadata: {name: blog, namespace: default}
spec: {title: blog, crossplane: {compositionUpdatePolicy: Automatic}}
---
apiVersion: platform.example.org/v1
kind: Site
metadata: {name: docs, namespace: default}
spec: {title: docs, crossplane: {compositionUpdatePolicy: Automatic}}
---
apiVersion: platform.example.org/v1
kind: Site
metadata: {name: shop, namespace: default}
spec: {title: shop, crossplane: {compositionUpdatePolicy: Manual}}
