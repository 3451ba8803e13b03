package tui

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gdamore/tcell/v2"

	"github.com/joust-dev/joust/internal/termtext"
	"github.com/joust-dev/joust/internal/view"
)

// cluster returns the cluster that the row stands for, or nil.
func (r row) cluster() *view.LocalCluster {
	if resource := r.resource(); resource != nil {
		return resource.LocalCluster
	}
	return nil
}

// nodeCell stands in the runtime column. It gives up its noun before it is cut short.
func (t *theme) nodeCell(c *view.LocalCluster, width int) span {
	cell := span{c.NodeCount(), t.good}
	if len(cell.text) > width {
		cell.text, _, _ = strings.Cut(cell.text, " ")
	}
	switch {
	case slices.ContainsFunc(c.Pools, func(p view.Pool) bool { return p.Health == view.HealthError }):
		cell.style = t.bad
	case c.Ready != c.Target:
		cell.style = t.busy
	case c.Target == 0:
		cell.style = t.faint
	}
	return cell
}

// stageLine shows which of a task's stages are done, under way and to come.
func (t *theme) stageLine(task *view.Task) (stages line) {
	for _, stage := range task.Stages {
		symbol := t.symbol(stage.Health)
		stages = append(stages, span{symbol.text + " " + stage.Name + "  ", symbol.style})
	}
	return stages
}

// taskLine goes under the row of a cluster that is being changed.
func (t *theme) taskLine(c *view.LocalCluster, width int) line {
	task := c.Task
	stages := t.stageLine(task)
	title := span{task.Description + "  ", t.text}
	if stages.width()+termtext.Width(title.text) > width {
		title.text = task.Type + "  "
	}
	if stages.width()+termtext.Width(title.text) > width {
		return line{{c.Summary, t.accent}}
	}
	return slices.Concat(line{title}, stages, line{{task.Step, t.faint}})
}

// A grid is a table in a document. Each row starts with a symbol, and its last cell wraps.
type grid struct {
	heads []string
	rows  []line
}

func (g *grid) add(cells ...span) { g.rows = append(g.rows, cells) }

func (u *ui) addGrid(d *document, g grid) {
	if len(g.rows) == 0 {
		return
	}
	head := line{{text: " "}}
	for _, text := range g.heads {
		head = append(head, span{text, u.theme.faint})
	}
	rows, last := append([]line{head}, g.rows...), len(g.heads)
	widths := make([]int, last)
	for _, cells := range rows {
		for i := range widths {
			widths[i] = max(widths[i], cells[i:i+1].width()+min(i+1, 2))
		}
	}
	if len(d.rows) > 0 {
		d.add()
	}
	for _, cells := range rows {
		var text line
		for i, width := range widths {
			text = append(text, span{termtext.Pad(termtext.Plain(cells[i].text), width), cells[i].style})
		}
		// Trouble that would be cut short gets lines of its own. Other remarks are left out where none of them would show.
		switch end, room := cells[last], d.width-text.width(); {
		case cells[last:].width() <= room:
			d.add(append(text, end)...)
		case end.style == u.theme.bad:
			d.add(text...)
			d.addText(span{text: "    "}, end.text, end.style)
		case room < 6:
			text[last-1].text = strings.TrimRight(text[last-1].text, " ")
			d.add(text...)
		default:
			d.add(append(text, end)...)
		}
	}
}

// describeNodes writes the pods tab for a cluster. Nodes come last, as they may be hundreds.
func (u *ui) describeNodes(d *document, c *view.LocalCluster) {
	t := u.theme
	pools := grid{heads: []string{"POOL", "READY", ""}}
	var all []view.ClusterNode
	for _, pool := range c.Pools {
		symbol := t.symbol(pool.Health)
		pools.add(symbol, span{pool.Name, t.text}, span{fmt.Sprintf("%d/%d", pool.Ready, pool.Target), symbol.style},
			span{strings.Join(pool.Remarks, ", "), t.faint})
		all = append(all, pool.Nodes...)
	}
	slices.SortStableFunc(all, func(a, b view.ClusterNode) int { return view.ByUrgency(a.Health, b.Health) })
	nodes, running := grid{heads: []string{"NODE", "STATUS", "ADDRESS", "RUNS"}}, u.state.ResourcesByNode()
	for _, node := range all {
		symbol, remark := t.symbol(node.Health), span{strings.Join(running[node.Name], ", "), t.faint}
		if node.Error != "" {
			remark = span{node.Error, t.bad}
		}
		nodes.add(symbol, span{node.Name, t.text}, span{node.State, symbol.style}, span{node.Address, t.faint}, remark)
	}
	u.addGrid(d, pools)
	u.addGrid(d, t.roleGrid(c.LoadBalancers, d.width >= 70))
	u.addGrid(d, nodes)
	if len(d.rows) == 0 {
		d.add()
		d.add(span{"  It has no nodes yet.", t.faint})
	}
}

func (t *theme) roleGrid(balancers []view.LoadBalancer, wide bool) grid {
	g := grid{heads: []string{"LOAD BALANCER", "HEALTHY", "ROLE", "TO PORT", ""}}
	add := func(health view.Health, address span, count, role, target string, remark span) {
		symbol := t.symbol(health)
		cells := line{symbol, address, {count, symbol.style}, {role, t.text}, {target, t.text}, remark}
		if !wide {
			cells = slices.Delete(cells, 3, 5)
		}
		g.add(cells...)
	}
	if !wide {
		g.heads = slices.Delete(g.heads, 2, 4)
	}
	for _, balancer := range balancers {
		if len(balancer.Roles) == 0 {
			add(view.HealthIdle, span{balancer.Hosts[0], t.faint}, "", "", "", span{"not open", t.faint})
		}
		for _, role := range balancer.Roles {
			var remark span
			if down := role.Down(); len(down) > 0 {
				remark = span{"no answer from " + view.FirstFew(down), t.bad}
			} else if len(balancer.Hosts) > 1 {
				remark = span{"also " + view.FirstFew(balancer.Hosts[1:]), t.faint}
			}
			add(role.Health, span{role.Address, t.text}, fmt.Sprintf("%d/%d", role.Healthy, len(role.Backends)),
				role.Name, fmt.Sprintf("%d/%s", role.TargetPort, role.Protocol), remark)
		}
	}
	return g
}

// addClusterWork tells what is being done to a cluster, and what will be.
func (e explanation) addClusterWork(r *view.Resource) {
	t, c := e.theme, r.LocalCluster
	for _, refusal := range r.UntoldRefusals() {
		e.fact("Refused", refusal, t.bad)
	}
	e.fact("Waiting", c.Waiting, t.busy)
	if task := c.Task; task != nil {
		title := task.Description
		if task.Attempt > 1 {
			title += fmt.Sprintf(", attempt %d", task.Attempt)
		}
		if !task.StartedAt.IsZero() {
			title += ", for " + e.since(task.StartedAt)
		}
		e.fact("Task", title, t.strong)
		for _, stage := range task.Stages {
			symbol, remark := t.symbol(stage.Health), span{strings.Join(stage.Steps, ", "), t.faint}
			if stage.Health == view.HealthUpdating {
				remark = span{task.Step, t.text}
			}
			e.doc.add(e.label(""), span{fmt.Sprintf("%s %-7s", symbol.text, stage.Name), symbol.style}, remark)
		}
		e.fact("On hold", task.OnHold, t.busy)
	}
	for _, task := range c.Plan {
		e.fact("Planned", fmt.Sprintf("%s (%s)", task.Description, strings.Join(task.StageNames(), ", ")), t.text)
	}
	if c.Autoscaler != nil {
		e.addScalingNotes(c.Autoscaler.Notes, t.text)
	}
}

func (e explanation) addScalingNotes(notes []view.ScalingNote, style tcell.Style) {
	for _, note := range notes {
		e.fact("Autoscaler", note.Text, style)
	}
}

// addClusterPast lists the autoscaler's decisions and the last tasks.
func (e explanation) addClusterPast(c *view.LocalCluster) {
	t := e.theme
	if c.Autoscaler != nil && len(c.Autoscaler.Decisions) > 0 {
		e.addHeading("Autoscaler's decisions")
		for _, decision := range c.Autoscaler.Decisions {
			e.fact(e.timeOfDay(decision.Time), decision.Reason, t.text)
		}
	}
	if len(c.Previous) > 0 {
		e.addHeading("Last tasks")
	}
	for _, task := range c.Previous {
		outcome := "took "
		if task.Health == view.HealthError {
			outcome = "failed in " + task.Stage + " after "
		}
		e.doc.add(t.symbol(task.Health), span{" " + e.timeOfDay(task.StartedAt) + "   ", t.faint},
			span{task.Description, t.text}, span{"  " + outcome + took(task.FinishedAt.Sub(task.StartedAt)), t.faint})
		e.fact("", task.Error, t.bad)
	}
}

func (e explanation) addHeading(text string) {
	e.doc.add()
	e.doc.add(span{"  " + text, e.theme.strong})
}
