module no-latest-tag

go 1.21
