package report

import (
	"fmt"
	"strings"
	"time"

	"github.com/joust-dev/joust/internal/view"
)

// readyNodesListed is how many of a pool's ready nodes get a line of text. All others do.
const readyNodesListed = 10

// cluster prints what a cluster has, then what is being done to it, then what was. It repeats no refusal that told has.
func (p *paragraphs) cluster(c *view.LocalCluster, told string) {
	fmt.Fprintf(p, "\nCluster: %s, %s\n", c.Phase, c.NodeCount())
	var facts [][]string
	for _, fact := range c.Facts {
		facts = append(facts, []string{fact.Name, fact.Value})
	}
	p.table(facts)
	for _, refusal := range c.Refusals {
		if !strings.Contains(told, refusal) {
			p.field("Refused", refusal)
		}
	}
	for _, pool := range c.Pools {
		p.pool(pool)
	}
	for _, balancer := range c.LoadBalancers {
		p.loadBalancer(balancer)
	}
	if c.Task != nil {
		p.task(c.Task)
	}
	var plan, previous [][]string
	for _, task := range c.Plan {
		plan = append(plan, []string{task.Type, task.Description, strings.Join(task.StageNames(), ", ")})
	}
	for _, task := range c.Previous {
		outcome := fmt.Sprintf("%.3fs", seconds(task.StartedAt, task.FinishedAt))
		if task.Health == view.HealthError {
			outcome = fmt.Sprintf("failed in %s: %s", task.Stage, strings.Join(strings.Fields(task.Error), " "))
		}
		previous = append(previous, []string{timeOfDay(task.StartedAt), task.Description, outcome})
	}
	p.section("Planned", plan)
	p.section("Last tasks", previous)
	if c.Autoscaler != nil {
		p.autoscaler(c.Autoscaler)
	}
}

func timeOfDay(t time.Time) string { return t.Local().Format(time.TimeOnly) }

func (p *paragraphs) table(rows [][]string) {
	if len(rows) == 0 {
		return
	}
	for line := range strings.Lines(Table(rows)) {
		p.WriteString("  " + line)
	}
}

func (p *paragraphs) section(title string, rows [][]string) {
	if len(rows) > 0 {
		p.WriteString("\n" + title + "\n")
		p.table(rows)
	}
}

func (p *paragraphs) pool(pool view.Pool) {
	count := fmt.Sprintf("%d/%d ready", pool.Ready, pool.Target)
	fmt.Fprintf(p, "\nPool %s: %s\n", pool.Name, strings.Join(append([]string{count}, pool.Remarks...), ", "))
	var rows [][]string
	for i, node := range pool.Nodes {
		if node.Health != view.HealthOK || i < readyNodesListed {
			rows = append(rows, []string{node.Name, node.State, node.Address, strings.Join(strings.Fields(node.Error), " ")})
		}
	}
	if p.table(rows); len(rows) < len(pool.Nodes) {
		fmt.Fprintf(p, "  and %d more that are ready\n", len(pool.Nodes)-len(rows))
	}
}

func (p *paragraphs) loadBalancer(balancer view.LoadBalancer) {
	fmt.Fprintf(p, "\nLoad balancer %s: %s\n", balancer.Name, strings.Join(balancer.Hosts, ", "))
	var rows [][]string
	for _, role := range balancer.Roles {
		state := role.BackendCount()
		if down := role.Down(); len(down) > 0 {
			state += "; no answer from " + view.FirstFew(down)
		}
		rows = append(rows, []string{role.Name, fmt.Sprintf("%s %s to port %d", role.Protocol, role.Address, role.TargetPort), state})
	}
	if p.table(rows); len(rows) == 0 {
		p.WriteString("  No port is open.\n")
	}
}

func (p *paragraphs) task(task *view.Task) {
	title := "Task under way: " + task.Description
	if task.Attempt > 1 {
		title += fmt.Sprintf(" (attempt %d)", task.Attempt)
	}
	var rows [][]string
	for _, stage := range task.Stages {
		state := map[view.Health]string{view.HealthOK: "done", view.HealthUpdating: "under way: " + task.Step, view.HealthIdle: "to come"}[stage.Health]
		rows = append(rows, []string{stage.Name, strings.TrimSuffix(state, ": ")})
	}
	p.section(title, rows)
	p.field("On hold", task.OnHold)
}

func (p *paragraphs) autoscaler(a *view.Autoscaler) {
	var rows [][]string
	for _, note := range a.Notes {
		rows = append(rows, []string{"Now", note.Text})
	}
	for _, decision := range a.Decisions {
		rows = append(rows, []string{timeOfDay(decision.Time), decision.Reason})
	}
	p.section("Autoscaler", rows)
}
