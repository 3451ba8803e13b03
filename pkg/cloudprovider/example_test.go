package cloudprovider_test

import (
	"context"
	"fmt"
	"log"

	"github.com/joust-dev/joust/internal/providertest"
	"github.com/joust-dev/joust/pkg/cloudprovider"
)

func ExampleListen() {
	ctx, provider := context.Background(), &providertest.Ledger{}
	listener, err := cloudprovider.Listen("state", provider)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("cluster-autoscaler --cloud-provider=externalgrpc --cloud-config=" + listener.ConfigPath)
	if err := listener.Serve(ctx); err != nil {
		log.Fatal(err)
	}
}
