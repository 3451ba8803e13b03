//go:build linux

package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// newCopier is a project whose resource "copy" copies src/in to out on each save.
func newCopier(tool, moreTiltfile string) *project {
	p := newProject(tool, moreTiltfile+"local_resource('copy', ['cp', 'src/in', 'out'], deps=['src'], allow_parallel=True)\n")
	p.write("src/in", "first")
	return p
}

func (p *project) copied() bool { return p.read("out") != "" }

func (p *project) saveToCommand(name string) figure {
	took := edits(9, func(value string) { p.write("src/in", value) }, func() string { return p.read("out") })
	return figure{name, took, p.copyAlone()}
}

func (p *project) copyAlone() float64 {
	return median(9, func() float64 { return timed(func() { p.run("cp", "src/in", "alone") }, nil) })
}

func start(tool string) []figure {
	var get, floor float64
	up := median(5, func() float64 {
		p := newCopier(tool, "")
		defer p.close()
		took := timed(p.up, p.copied)
		time.Sleep(time.Second)
		get = median(5, func() float64 { return timed(func() { p.run(tool, "get", "uiresource", "copy", "-o", "json") }, nil) })
		floor = p.copyAlone()
		return took
	})
	return []figure{{"Start to first command, ms", up, floor}, {name: "`get`, ms", value: get}}
}

func local(tool string) []figure {
	p := newCopier(tool, "")
	defer p.close()
	timed(p.up, p.copied)
	save := p.saveToCommand("Save to command, ms")
	reload := edits(9, func(value string) { p.write("Tiltfile", "local_resource('say', 'printf "+value+" > out')") },
		func() string { return p.read("out") })
	return []figure{save, {"Tiltfile save to effect, ms", reload, save.floor}}
}

func manyResources(n int) func(string) []figure {
	return func(tool string) []figure {
		p := newCopier(tool, fmt.Sprintf("for i in range(%d):\n    local_resource('r%%d' %% i, deps=['deps/%%d' %% i], allow_parallel=True,\n"+
			"        serve_cmd='touch up/%%d; exec sleep 900' %% i)\n", n))
		defer p.close()
		for i := range n {
			p.write(fmt.Sprintf("deps/%d/file", i), "")
		}
		check(os.Mkdir(filepath.Join(p.dir, "up"), 0o755))
		floor := timed(func() {
			p.run("sh", "-c", fmt.Sprintf("for i in $(seq %d); do sh -c \"touch deps/alone-$i; exec sleep 0\" & done; wait", n))
		}, nil)
		up := timed(p.up, func() bool {
			time.Sleep(time.Duration(n) * 10 * time.Microsecond) // listing is not free
			return p.copied() && len(must(os.ReadDir(filepath.Join(p.dir, "up")))) == n
		})
		time.Sleep(3 * time.Second)
		label := fmt.Sprintf("%d resources: ", n)
		return []figure{{label + "time to up, ms", up, floor}, p.saveToCommand(label + "save to command, ms"),
			{name: label + "memory, MB", value: p.megabytes("VmRSS")}}
	}
}

func manyFiles(n int) func(string) []figure {
	return func(tool string) []figure {
		p := newCopier(tool, "")
		defer p.close()
		name := func(i int) string { return fmt.Sprintf("src/%d/%d/%d", i/1000, i/10, i) }
		for i := range n {
			p.write(name(i), "")
		}
		floor := timed(func() { p.run("find", "src", "-name", "nothing") }, nil)
		up := timed(p.up, p.copied)
		check(os.Remove(filepath.Join(p.dir, "out")))
		// It is watched once a save in the last folder counts. One made too early may be lost, so it is repeated.
		var saved time.Time
		up += timed(nil, func() bool {
			if time.Since(saved) > time.Second/2 {
				saved = time.Now()
				p.write(name(n-1), saved.String())
			}
			return p.copied()
		})
		label := fmt.Sprintf("%d files: ", n)
		return []figure{{label + "time until watched, ms", up, floor}, p.saveToCommand(label + "save to command, ms"),
			{name: label + "memory, MB", value: p.megabytes("VmRSS")}}
	}
}

func flood(tool string) []figure {
	const lines, marker = 1_000_000, "served a page"
	p := newProject(tool, "local_resource('flood', serve_cmd='echo > started; until [ -e go ]; do sleep .01; done; cat lines; sleep 900')")
	defer p.close()
	var text strings.Builder
	for i := range lines {
		fmt.Fprintf(&text, "worker 3 %s to visitor %d of the shop, and the cache had it ready\n", marker, i)
	}
	p.write("lines", text.String()+"that was all\n")
	floor := timed(func() { p.run("sh", "-c", "cat lines | cat > alone") }, nil)
	timed(p.up, func() bool { return p.read("started") != "" })
	output := must(os.Open(filepath.Join(p.scratch, "output")))
	defer func() { _ = output.Close() }()
	took := timed(func() { p.write("go", "") }, func() bool {
		end := make([]byte, 1024)
		n, _ := output.ReadAt(end, max(must(output.Stat()).Size()-int64(len(end)), 0))
		return bytes.Contains(end[:n], []byte("that was all"))
	})
	return []figure{{"A million log lines: time, ms", took, floor},
		{name: "A million log lines: peak memory, MB", value: p.megabytes("VmHWM")},
		{name: "A million log lines: lines lost", value: float64(lines - strings.Count(p.read("../output"), marker))}}
}
