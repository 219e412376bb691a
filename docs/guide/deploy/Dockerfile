# From the module's root:
#   docker build -f docs/guide/deploy/Dockerfile -t weft-heat .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG PACKAGE=./examples/heat
RUN CGO_ENABLED=0 go build -trimpath -o /app "$PACKAGE"

# The program is static, and WEFT_TLS needs no certificates.
FROM scratch
COPY --from=build /app /app
USER 65532:65532
ENTRYPOINT ["/app"]
