module example.com/no-latest-tag

go 1.21
