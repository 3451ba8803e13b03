//go:build linux

package main

import (
	"fmt"
	"slices"
	"strconv"
	"time"
)

const dockerfile = `FROM busybox
COPY www /www
CMD ["sh", "-c", "trap exit TERM; httpd -f -p 8000 -h /www & wait"]
`

const deployment = `apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s, labels: {race: "yes"}}
spec:
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      terminationGracePeriodSeconds: 1
      containers: [{name: main, image: %[1]s, ports: [{containerPort: 8000}]}]
`

// shop is a project of web servers in pods. Server i is built from the folder i.
type shop struct {
	*project
	ports []int
}

func newShop(tool string, servers int, liveUpdate string) *shop {
	s := &shop{project: newProject(tool, "")}
	tiltfile := "allow_k8s_contexts('testbed')\n"
	for i := range servers {
		port := freePort()
		folder, name := strconv.Itoa(i), fmt.Sprintf("web-%d", port)
		s.ports = append(s.ports, port)
		s.write(folder+"/Dockerfile", dockerfile)
		s.write(folder+"/www/index.html", time.Now().String())
		s.write(name+".yaml", fmt.Sprintf(deployment, name))
		tiltfile += fmt.Sprintf("docker_build('%[1]s', '%[2]s', live_update=[%[3]s])\nk8s_yaml('%[1]s.yaml')\n"+
			"k8s_resource('%[1]s', port_forwards='%[4]d:8000')\n", name, folder, liveUpdate, port)
	}
	s.write("Tiltfile", tiltfile)
	return s
}

func (s *shop) serving() bool {
	return !slices.ContainsFunc(s.ports, func(port int) bool { return page(port, "") == "" })
}

func (s *shop) close() {
	s.stop()
	s.run("kubectl", "delete", "deployments", "-l", "race=yes", "--cascade=foreground")
	s.project.close()
}

func saveToServed(tool, liveUpdate, path string, rounds int) float64 {
	s := newShop(tool, 1, liveUpdate)
	defer s.close()
	timed(s.up, s.serving)
	time.Sleep(time.Second)
	return edits(rounds, func(value string) { s.write("0/www/index.html", value) }, func() string { return page(s.ports[0], path) })
}

func liveUpdate(tool string) []figure {
	const sync = "sync('0/www', '/www')"
	return []figure{
		{name: "Save to served: sync, ms", value: saveToServed(tool, sync, "", 9)},
		{name: "Save to served: sync and run, ms", value: saveToServed(tool, sync+", run('cp /www/index.html /www/ran')", "ran", 9)},
	}
}

func rebuild(tool string) []figure {
	return []figure{{"Save to served: image rebuild, ms", saveToServed(tool, "", "", 5), rebuildByHand(tool)}}
}

// rebuildByHand is docker build, docker push and kubectl, until the new pod is ready.
func rebuildByHand(tool string) float64 {
	s := newShop(tool, 1, "")
	defer s.close()
	name := fmt.Sprintf("web-%d", s.ports[0])
	s.run("kubectl", "apply", "-f", name+".yaml")
	return median(5, func() float64 {
		image := fmt.Sprintf("localhost:5000/%s:%d", name, time.Now().UnixNano())
		s.write("0/www/index.html", image)
		return timed(func() {
			s.run("docker", "build", "-q", "-t", image, "0")
			s.run("docker", "push", "-q", image)
			s.run("kubectl", "set", "image", "deployment/"+name, "main="+image)
			s.run("kubectl", "rollout", "status", "deployment/"+name)
		}, nil)
	})
}

func services(tool string) []figure {
	s := newShop(tool, 5, "")
	defer s.close()
	timed(s.up, s.serving)
	again := median(3, func() float64 {
		time.Sleep(time.Second)
		s.stop()
		return timed(s.up, s.serving)
	})
	time.Sleep(3 * time.Second)
	before := s.cpu()
	time.Sleep(10 * time.Second)
	cpu, memory := s.cpu()-before, s.megabytes("VmRSS")
	request := median(201, func() float64 { return timed(nil, func() bool { return page(s.ports[0], "") != "" }) })
	return []figure{{name: "Second start of five services, ms", value: again}, {name: "Idle: memory, MB", value: memory},
		{name: "Idle: CPU in 10 s, ms", value: cpu}, {name: "A forwarded request, ms", value: request}}
}
