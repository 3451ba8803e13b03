export CGO_ENABLED := 0
export GOFLAGS := -buildvcs=false -trimpath

.PHONY: build demo demo-cluster test lint generate bench soak dist

build:
	go build -o bin/joust ./cmd/joust

# Several local services. Needs only Go.
demo: build
	cd examples/workloads && ../../bin/joust up

# Pods on three nodes that the Tiltfile makes. Needs Linux and root.
demo-cluster: build
	scripts/demo-cluster

test:
	scripts/test

lint:
	scripts/lint

# Races joust against Tilt. Needs Linux and root.
bench:
	scripts/bench $(SCENARIOS)

# Random saves, reloads, pod deletions and restarts. Needs Linux and root.
soak:
	scripts/soak $(or $(LENGTH),20m) $(SEED)

dist:
	scripts/dist

# Rewrites every generated file.
generate:
	go generate ./...
	scripts/install web
	npm --prefix web run build
