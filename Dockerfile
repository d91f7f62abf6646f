# `make dist` builds the same image without Docker.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN --mount=type=cache,target=/go/pkg/mod go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -o /gitonly -buildvcs=false -trimpath \
    -ldflags="-s -w -X gitonly.dev/gitonly/internal/version.release=$VERSION" ./cmd/gitonly

FROM scratch
COPY --from=build /gitonly /gitonly
USER 65532:65532
ENTRYPOINT ["/gitonly"]
