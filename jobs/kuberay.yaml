# One study on GPU workers that KubeRay adds as they are needed. docs/deployment.md has the steps.
apiVersion: v1
kind: ConfigMap
metadata:
  name: hardmax-config
data:
  # A string, because Kubernetes would read the key N as false.
  study.yaml: |
    name: gpu
    task: {kind: cross}
    sizes: [64000, 250000, 1000000]
    learner: {kind: gradient, batch_size: 16384}  # the default batch would leave a card idle
    space:
      h: {low: 8, high: 64, log: true}
      I: [1, 2]
      N: [1, 2, 3]
      L_n: {low: 512, high: 4096, log: true}
      d_ff: [16, 64]
      learning_rate: {low: 0.002, high: 0.2}
    search: {trials: 40, halving: true}
    profile: false
    seeds: 5
    resources: {cpus: 1, gpus: 0.25}  # without MPS, the four trials on a card only take turns
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: hardmax
spec:
  # --workers is the number of trials at a time: four on each of maxReplicas cards.
  entrypoint: hardmax run /config/study.yaml --address auto --out /data/runs/gpu --wait-for-nodes --workers 16
  backoffLimit: 3  # each retry makes a new cluster, and the study resumes from the volume
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 3600  # time to copy the study from the head
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token}  # KubeRay generates the token, and keeps it in a Secret
    enableInTreeAutoscaling: true
    autoscalerOptions: {idleTimeoutSeconds: 120}
    # Ray runs the entrypoint on the head, unless the job reserves resources for it.
    headGroupSpec:
      rayStartParams: {num-cpus: "0"}
      template:
        spec:
          securityContext: {runAsNonRoot: true, fsGroup: 1000}
          containers:
            - name: head
              image: hardmax:cpu
              env:
                # Or the address of your MLflow server.
                - {name: MLFLOW_TRACKING_URI, value: "sqlite:////data/runs/mlflow.db"}
              resources:
                requests: {cpu: "2", memory: 8Gi}
                limits: {cpu: "2", memory: 8Gi}
              volumeMounts:
                - {name: studies, mountPath: /data}
                - {name: config, mountPath: /config, readOnly: true}
          volumes:
            - {name: studies, persistentVolumeClaim: {claimName: hardmax-studies}}
            - {name: config, configMap: {name: hardmax-config}}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 4
        rayStartParams: {}
        template:
          spec:
            securityContext: {runAsNonRoot: true}
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: worker
                image: hardmax:cuda
                resources:
                  requests: {cpu: "4", memory: 24Gi, nvidia.com/gpu: 1}
                  limits: {cpu: "4", memory: 24Gi, nvidia.com/gpu: 1}
