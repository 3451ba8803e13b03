// Package externalgrpc holds the messages and the client of cluster-autoscaler's external provider protocol.
// To generate it again, with protoc-gen-go and protoc-gen-go-grpc on the PATH, run here:
//
//	protoc --proto_path=../.. --go_out=../.. --go_opt=paths=source_relative --go-grpc_out=../.. --go-grpc_opt=paths=source_relative cloudprovider/externalgrpc/cloudprovider.proto
package externalgrpc
