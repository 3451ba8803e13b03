//go:build linux

// Command race times joust and Tilt on the same work, from outside, and prints the ratios and floors.
// A floor is the same work with no daemon. Run it with `make bench`, on an idle machine.
//
//	race JOUST TILT [SCENARIO...]
package main

import (
	"fmt"
	"log"
	"os"
	"slices"
	"strconv"
)

// figure is one measurement. Lower is better.
type figure struct {
	name  string
	value float64
	// floor is 0 where none was measured.
	floor float64
}

type scenario struct {
	name string
	run  func(tool string) []figure
	// oursOnly scenarios show how cost grows, at sizes that would take Tilt too long.
	oursOnly bool
}

var scenarios = []scenario{
	{name: "start", run: start},
	{name: "local", run: local},
	{name: "sync", run: liveUpdate},
	{name: "rebuild", run: rebuild},
	{name: "services", run: services},
	{name: "resources", run: manyResources(300)},
	{name: "logs", run: flood},
	{name: "files", run: manyFiles(100_000)},
	{name: "growth", oursOnly: true, run: func(tool string) []figure {
		return slices.Concat(manyResources(30)(tool), manyResources(3000)(tool), manyFiles(10_000)(tool))
	}},
}

func main() {
	log.SetFlags(0)
	if len(os.Args) < 3 {
		log.Fatal("usage: race JOUST TILT [SCENARIO...]")
	}
	ours, peer, chosen := os.Args[1], os.Args[2], os.Args[3:]
	for _, name := range chosen {
		if !slices.ContainsFunc(scenarios, func(s scenario) bool { return s.name == name }) {
			log.Fatalf("there is no scenario %q", name)
		}
	}
	fmt.Println("| Figure | joust | Tilt | Ratio | Floor |\n| --- | --- | --- | --- | --- |")
	for _, s := range scenarios {
		if len(chosen) > 0 && !slices.Contains(chosen, s.name) {
			continue
		}
		mine, theirs := attempt(s, ours), []figure(nil)
		if !s.oursOnly {
			theirs = attempt(s, peer)
		}
		for i, f := range mine {
			var other, ratio, floor string
			if i < len(theirs) {
				other = number(theirs[i].value)
				if theirs[i].value > 0 {
					ratio = fmt.Sprintf("%.2f", f.value/theirs[i].value)
				}
			}
			if f.floor > 0 {
				floor = number(f.floor)
			}
			fmt.Printf("| %s | %s | %s | %s | %s |\n", f.name, number(f.value), other, ratio, floor)
		}
	}
}

// attempt reports a scenario that a tool cannot finish, and goes on.
func attempt(s scenario, tool string) []figure {
	defer func() {
		if problem := recover(); problem != nil {
			log.Printf("%s did not finish %s: %v", tool, s.name, problem)
		}
	}()
	return s.run(tool)
}

func number(value float64) string {
	if value >= 20 {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return strconv.FormatFloat(value, 'f', 1, 64)
}
