FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags="-s -w -X main.version=$VERSION" -o /root/image/usr/local/bin/keelson ./cmd/keelson
RUN cd /root/image && ln -s keelson usr/local/bin/kube-apiserver && mkdir -m 1777 tmp && mkdir /root/data && \
    install -D -m 644 /etc/ssl/certs/ca-certificates.crt etc/ssl/certs/ca-certificates.crt

# In a static pod's place. It runs as root, as kube-apiserver's image does, because only root may read a cluster's keys.
FROM scratch AS kube-apiserver
COPY --from=build /root/image /
ENV PATH=/usr/local/bin
ENTRYPOINT ["kube-apiserver"]

FROM kube-apiserver AS keelson
COPY --from=build --chown=65532:65532 /root/data /data
USER 65532:65532
VOLUME /data
EXPOSE 6443
ENTRYPOINT ["keelson", "--data-dir=/data", "--bind-address=0.0.0.0"]
