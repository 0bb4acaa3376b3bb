FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY cmd cmd
COPY internal internal
ARG VERSION
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X main.stampedVersion=${VERSION}" -o /out/syphon ./cmd/syphon

# On amd64 the program needs glibc, through which it loads SQL Anywhere's client.
FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/syphon /usr/local/bin/syphon
RUN groupadd --gid 10001 syphon \
 && useradd --uid 10001 --gid 10001 --home-dir /var/lib/syphon --no-create-home --shell /usr/sbin/nologin syphon \
 && install -d -m 0700 -o syphon -g syphon /var/lib/syphon

# By number, so that Kubernetes can tell that it is not root.
USER 10001:10001
# This makes /var/lib/syphon every command's state folder.
ENV XDG_STATE_HOME=/var/lib
WORKDIR /var/lib/syphon
VOLUME /var/lib/syphon
EXPOSE 8420
ENTRYPOINT ["syphon"]
CMD ["serve", "--log-format=json", "--listen=0.0.0.0:8420", "--tls-cert=/etc/syphon/tls/tls.crt", "--tls-key=/etc/syphon/tls/tls.key"]
