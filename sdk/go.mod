module github.com/memcensus/memcensus/sdk

go 1.24
