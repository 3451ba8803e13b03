package controller

import (
	"context"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/joust-dev/joust/internal/panics"
	"github.com/joust-dev/joust/internal/store"
	"github.com/joust-dev/joust/pkg/apis"
)

// Loop calls a reconcile function for each object of a kind: when the object changes,
// and when anything changes that the function read through its Pass the last time.
// Calls for one name never overlap.
type Loop struct {
	env       *Env
	kind      *apis.Kind
	workers   int
	reconcile func(context.Context, *Pass) error
	queue     workqueue.TypedInterface[string]
	backoff   workqueue.TypedRateLimiter[string]
	reads     *Reads

	mu     sync.Mutex
	timers map[string]*time.Timer
}

// NewLoop returns the loop of kind T. reconcile gets nil for an object that has gone.
// If it fails, the error is logged and it runs again with back-off.
func NewLoop[T any](env *Env, workers int, reconcile func(ctx context.Context, pass *Pass, obj *T) error) *Loop {
	return &Loop{
		env: env, kind: apis.KindFor[T](), workers: workers,
		reconcile: func(ctx context.Context, pass *Pass) error {
			return reconcile(ctx, pass, store.Get[T](env.Store, pass.Name))
		},
		queue:   workqueue.NewTyped[string](),
		backoff: workqueue.NewTypedItemExponentialFailureRateLimiter[string](50*time.Millisecond, 15*time.Second),
		reads:   NewReads(env.Store), timers: map[string]*time.Timer{},
	}
}

// Wake asks for a pass over name, as when the outside world has changed. It never blocks.
func (l *Loop) Wake(name string) { l.queue.Add(name) }

// Run returns when ctx has ended and the last pass is over.
func (l *Loop) Run(ctx context.Context) {
	defer l.env.Store.Subscribe(l.notice)()
	for _, obj := range l.env.Store.Objects(l.kind) {
		l.queue.Add(apis.Key(obj))
	}
	var workers sync.WaitGroup
	for range l.workers {
		workers.Go(func() {
			for {
				name, closed := l.queue.Get()
				if closed || ctx.Err() != nil {
					return
				}
				l.pass(ctx, name)
				l.queue.Done(name)
			}
		})
	}
	<-ctx.Done()
	l.queue.ShutDown()
	workers.Wait()
}

func (l *Loop) notice(events []store.Event) {
	for _, e := range events {
		if e.Kind == l.kind {
			l.queue.Add(e.Key)
		}
		l.reads.Affected(e, l.queue.Add)
	}
}

func (l *Loop) pass(ctx context.Context, name string) {
	l.stopTimer(name)
	reader, end := l.reads.Begin(name)
	defer end()
	pass := &Pass{Reader: reader, Name: name, loop: l}
	err := panics.Catch(func() error { return l.reconcile(ctx, pass) })
	if err == nil || ctx.Err() != nil {
		l.backoff.Forget(name)
		return
	}
	if l.backoff.NumRequeues(name) == 0 {
		log := l.env.Log()
		if obj := l.env.Store.Object(l.kind, name); obj != nil {
			log = l.env.SpanFor(obj)
		}
		log.Errorf("%s %s: %v", l.kind.Name, name, err)
	}
	pass.After(l.backoff.When(name))
}

func (l *Loop) stopTimer(name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if timer := l.timers[name]; timer != nil {
		timer.Stop()
		delete(l.timers, name)
	}
}

// Pass is one call of a reconcile function. It is a store.Reader that remembers what it read.
type Pass struct {
	store.Reader
	// Name is the object's key.
	Name string
	loop *Loop
	next time.Time
}

// After asks for another pass within d, if nothing causes one sooner.
func (p *Pass) After(d time.Duration) {
	l := p.loop
	l.mu.Lock()
	defer l.mu.Unlock()
	at := time.Now().Add(d)
	if timer := l.timers[p.Name]; timer != nil {
		if at.After(p.next) {
			return
		}
		timer.Stop()
	}
	p.next = at
	l.timers[p.Name] = time.AfterFunc(d, func() { l.Wake(p.Name) })
}
