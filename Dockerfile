FROM --platform=$BUILDPLATFORM golang:1.26 AS build
ARG TARGETARCH
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -ldflags=-s -o /plumline ./cmd/plumline && mkdir /empty

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /plumline /usr/bin/plumline
COPY --from=build --chown=65532:65532 /empty /var/lib/plumline
COPY --from=build --chown=65532:65532 /empty /tmp
USER 65532:65532
# Inside a container, loopback would put the status out of reach. Control still needs `docker exec` or the token.
ENV PLUMLINE_STATE_DIR=/var/lib/plumline PLUMLINE_LISTEN=0.0.0.0:7586
VOLUME /var/lib/plumline
EXPOSE 7586
ENTRYPOINT ["/usr/bin/plumline"]
CMD ["run"]
