module example.test/whereami

go 1.24
