package docker

import (
	"context"

	"github.com/moby/moby/client"
)

// HostOverSSH is the DaemonHost of a client that reaches its engine through ssh.
const HostOverSSH = "unix:///over-ssh"

// Do makes requests that Client has no method for, with no time limit of its own.
func (c *Client) Do(requests func(*client.Client) error) error {
	api, err := c.connect()
	if err != nil {
		return err
	}
	return c.explain(requests(api))
}

// Ask makes one short request that Client has no method for.
func Ask[T any](ctx context.Context, c *Client, request func(context.Context, *client.Client) (T, error)) (T, error) {
	return ask(ctx, c, request)
}
