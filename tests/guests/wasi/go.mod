module example.com/wasi-guest

go 1.21
