// Package externalgrpc holds the messages and the client of cluster-autoscaler's external provider protocol.
// Generating it needs protoc, protoc-gen-go and protoc-gen-go-grpc on the PATH.
package externalgrpc

//go:generate protoc --proto_path=../.. --go_out=../.. --go_opt=paths=source_relative --go-grpc_out=../.. --go-grpc_opt=paths=source_relative cloudprovider/externalgrpc/cloudprovider.proto
