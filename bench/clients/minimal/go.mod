module github.com/memcensus/memcensus/bench/clients/minimal

go 1.24

require github.com/memcensus/memcensus/sdk v0.0.0

replace github.com/memcensus/memcensus/sdk => ../../../sdk
