package tui

import (
	"context"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gdamore/tcell/v2"

	"github.com/joust-dev/joust/internal/logs"
)

// A probe is a screen that counts frames and reports the selected row of each.
type probe struct {
	tcell.Screen
	shown    chan struct{}
	ui       *ui
	frames   atomic.Int64
	selected atomic.Int64
}

func (p *probe) Show() {
	p.Screen.Show()
	p.frames.Add(1)
	p.selected.Store(int64(p.ui.table.index))
	select {
	case p.shown <- struct{}{}:
	default:
	}
}

// runLive runs the whole UI, event loop included, on 300 resources at 160x50.
func runLive(b *testing.B, store *logs.Store, grep *regexp.Regexp) (*probe, tcell.SimulationScreen) {
	sim := newSimulation(b, 160, 50)
	p := &probe{Screen: sim, shown: make(chan struct{}, 1)}
	p.ui = newUI(context.Background(), p, darkTheme(), Options{Level: logs.Info})
	p.ui.log.grep = grep
	var running sync.WaitGroup
	running.Go(func() { p.ui.run(stillBackend{state: crowd(300), store: store}) })
	b.Cleanup(func() { p.ui.quit(); running.Wait() })
	time.Sleep(10 * frame)
	return p, sim
}

// flood writes 50,000 lines a second, spread over 300 resources, a fifth of them JSON.
func flood(b *testing.B, store *logs.Store) {
	batch := []byte(strings.Repeat(strings.Repeat("GET /api/items/42 \x1b[32m200\x1b[0m in 3ms from 10.0.0.7\n", 4)+
		`{"level":"info","msg":"served","path":"/api/items/42","ms":3}`+"\n", 10))
	write := func(n int) {
		name := fmt.Sprintf("service-%03d", n%300)
		_, _ = store.Span(logs.SpanInfo{ID: name, Resource: name}).Write(batch)
	}
	for n := range 30_000 { // the store starts full, so that any growth is the UI's
		write(n)
	}
	go func() {
		for start, n := time.Now(), 0; b.Context().Err() == nil; n++ {
			time.Sleep(time.Until(start.Add(time.Duration(n) * time.Millisecond)))
			write(n)
		}
	}()
}

func heapMB() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / (1 << 20)
}

// BenchmarkKeyUnderFlood times a key from the terminal to the frame that shows its effect.
// The second case has a filter that matches nothing, so each key starts a scan of the log.
func BenchmarkKeyUnderFlood(b *testing.B) {
	for name, grep := range map[string]*regexp.Regexp{"following": nil, "filtering": regexp.MustCompile(`(?i)no.such.line`)} {
		b.Run(name, func(b *testing.B) {
			store := logs.New()
			flood(b, store)
			p, sim := runLive(b, store, grep)
			heap, lines, start := heapMB(), store.Last(), time.Now()
			var latencies []time.Duration
			for want := int64(1); b.Loop(); want = 1 - want {
				pressed := time.Now()
				sim.InjectKey(tcell.KeyRune, rune("kj"[want]), tcell.ModNone)
				for p.selected.Load() != want {
					<-p.shown
				}
				latencies = append(latencies, time.Since(pressed))
				time.Sleep(30 * time.Millisecond) // as a held key repeats
			}
			slices.Sort(latencies)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(store.Last()-lines)/time.Since(start).Seconds(), "lines/s")
			b.ReportMetric(latencies[len(latencies)/2].Seconds()*1000, "median-ms")
			b.ReportMetric(latencies[len(latencies)-1].Seconds()*1000, "worst-ms")
			b.ReportMetric(heapMB()-heap, "heap-growth-MB")
		})
	}
}

// BenchmarkIdle counts the frames drawn while nothing happens. The clock asks for one a minute.
func BenchmarkIdle(b *testing.B) {
	p, _ := runLive(b, logs.New(), nil)
	before := p.frames.Load()
	for b.Loop() {
		time.Sleep(100 * time.Millisecond)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(p.frames.Load()-before), "frames")
}
