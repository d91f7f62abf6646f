apiVersion: v2
name: shop
version: 1.0.0
appVersion: 2.8.0
dependencies:
- {name: cache, version: 1.0.0, alias: sessions}
