# Apart from kuberay.yaml, so that deleting the job does not delete its study.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: hardmax-studies
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 20Gi}
