# A Ray cluster, MLflow and PostgreSQL on one machine. docs/deployment.md has the steps.
name: hardmax

x-service: &service
  build: &build {context: .., dockerfile: docker/Dockerfile, target: cpu}
  init: true
  restart: unless-stopped

x-checks: &checks {interval: 5s, timeout: 5s, retries: 5, start_period: 90s}

x-node: &node
  <<: *service
  shm_size: 2gb  # holds Ray's object store
  environment: &token
    RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?set it in docker/.env}

x-worker: &worker
  <<: *node
  command:
    - ray
    - start
    - --block
    - --address=head:6379
    - --num-cpus=${WORKER_CPUS:-2}  # or every worker would offer all of the machine's cores
    - --object-store-memory=2000000000
    - --dashboard-agent-listen-port=8266
  depends_on:
    head: {condition: service_healthy}
  healthcheck:
    <<: *checks
    test: [CMD, wget, -qO-, --no-proxy, "http://127.0.0.1:8266/api/local_raylet_healthz"]

services:
  head:
    <<: *node
    command:
      - ray
      - start
      - --block
      - --head
      - --port=6379
      - --num-cpus=0  # the head runs drivers, and no trials
      - --object-store-memory=2000000000
      - --dashboard-host=0.0.0.0
    environment:
      <<: *token
      MLFLOW_TRACKING_URI: http://mlflow:5000
      HARDMAX_MLFLOW_URL: http://127.0.0.1:${MLFLOW_PORT:-5000}
    ports: ["127.0.0.1:${JOBS_PORT:-8265}:8265"]
    volumes: ["studies:/data"]
    depends_on:
      mlflow: {condition: service_healthy}
    healthcheck:
      <<: *checks
      test: [CMD, wget, -qO-, --no-proxy, "http://127.0.0.1:8265/api/gcs_healthz"]

  worker: *worker

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    build: {<<: *build, target: cuda}
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]

  mlflow:
    <<: *service
    command:
      - mlflow
      - server
      - --host=0.0.0.0
      - --port=5000
      - --workers=1
      - --allowed-hosts=mlflow:5000,127.0.0.1:*,localhost:*
      - --backend-store-uri=postgresql+psycopg2://mlflow@postgres/mlflow
      - --artifacts-destination=/data/artifacts
    environment:
      # Not in the URI, where it would need escaping and would show in the list of processes.
      PGPASSWORD: &password ${POSTGRES_PASSWORD:?set it in docker/.env}
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"  # a dozen processes that studies never use
    ports: ["127.0.0.1:${MLFLOW_PORT:-5000}:5000"]
    volumes: ["artifacts:/data"]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      <<: *checks
      test: [CMD, wget, -qO-, --no-proxy, "http://127.0.0.1:5000/health"]

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: mlflow
      POSTGRES_DB: mlflow
      POSTGRES_PASSWORD: *password
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      <<: *checks
      # Over TCP: while the image makes the database, a passing server answers on the socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=mlflow]

volumes:
  studies:
  artifacts:
  database:
