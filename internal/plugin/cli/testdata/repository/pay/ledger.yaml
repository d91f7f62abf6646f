apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  namespace: pay
  name: ledger
