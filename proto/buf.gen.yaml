version: v2
plugins:
  - local: [go, run, google.golang.org/protobuf/cmd/protoc-gen-go]
    out: ..
    opt: module=github.com/memcensus/memcensus
  - local: [go, run, connectrpc.com/connect/cmd/protoc-gen-connect-go]
    out: ..
    opt: [module=github.com/memcensus/memcensus, package_suffix, simple]
