module github.com/keelson/keelson/testcluster

go 1.24
