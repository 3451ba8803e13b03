package client

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"time"

	"github.com/gorilla/websocket"

	"github.com/joust-dev/joust/internal/logs"
	"github.com/joust-dev/joust/internal/pace"
	"github.com/joust-dev/joust/internal/view"
	"github.com/joust-dev/joust/internal/webui/wire"
)

const reconnectDelay = 250 * time.Millisecond

// Watch implements view.Backend.
func (c *Client) Watch(ctx context.Context, show func(*view.State)) error {
	dialer := websocket.Dialer{NetDialContext: c.dial, HandshakeTimeout: dialTimeout}
	conn, reply, err := dialer.DialContext(ctx, "ws://"+c.address+wire.PathSocket, c.header())
	if errors.Is(err, websocket.ErrBadHandshake) {
		return c.refusal(reply)
	}
	if err != nil {
		return c.lost(ctx, err)
	}
	hangUp := func() { _ = conn.Close() }
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()

	for state := new(view.State); ; {
		var frame wire.Frame
		if err := conn.ReadJSON(&frame); err != nil {
			return c.lost(ctx, err)
		}
		if frame.State != nil {
			state = frame.State.Apply(state)
			show(state)
		}
		if err := conn.WriteJSON(wire.Request{Ack: true}); err != nil {
			return c.lost(ctx, err)
		}
	}
}

// ReadLogs implements view.Backend. A query that follows also ends, with no error, when the daemon does.
func (c *Client) ReadLogs(ctx context.Context, q view.LogQuery, take func([]logs.Line) error) error {
	body, err := c.Open(ctx, wire.PathLogs, q)
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	for batches := json.NewDecoder(body); ; {
		var batch wire.LogBatch
		if err := batches.Decode(&batch); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return c.lost(ctx, err)
		}
		lines, err := batch.Unpack()
		if err == nil {
			err = take(lines)
		}
		if err != nil {
			return err
		}
	}
}

// Logs implements view.Backend. The copy goes on after a lost connection, and with a new daemon's lines.
func (c *Client) Logs(ctx context.Context) *logs.Store {
	copied := logs.New()
	go func() {
		var run time.Time
		query := view.LogQuery{Follow: true}
		for ctx.Err() == nil {
			if state, err := c.State(ctx); err == nil {
				if !state.Project.StartedAt.Equal(run) {
					run, query.After = state.Project.StartedAt, 0
				}
				// Watch is what tells the user of a lost daemon.
				_ = c.ReadLogs(ctx, query, func(lines []logs.Line) error {
					if len(lines) > 0 {
						copied.Import(lines)
						query.After = lines[len(lines)-1].Seq
					}
					return nil
				})
			}
			pace.Sleep(ctx, reconnectDelay)
		}
	}()
	return copied
}
