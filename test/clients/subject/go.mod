module github.com/memcensus/memcensus/test/clients/subject

go 1.24

require github.com/memcensus/memcensus/sdk v0.0.0

replace github.com/memcensus/memcensus/sdk => ../../../sdk
