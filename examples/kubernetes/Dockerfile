# From the root of the repository:
#   docker build -f examples/kubernetes/Dockerfile -t ship-orders:1 .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /hashclaim ./cmd/hashclaim

FROM debian:stable-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates tini && rm -rf /var/lib/apt/lists/*
COPY --from=build /hashclaim /usr/local/bin/
WORKDIR /app
COPY examples/kubernetes/ship.sh ./
USER 65532:65532
# tini passes SIGTERM on, and reaps the processes that handlers leave behind.
ENTRYPOINT ["tini", "--", "hashclaim"]
