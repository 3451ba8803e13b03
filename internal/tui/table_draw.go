package tui

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/joust-dev/joust/internal/view"
	joustv1 "github.com/joust-dev/joust/pkg/apis/joust/v1alpha1"
	tiltv1 "github.com/joust-dev/joust/pkg/apis/tilt/v1alpha1"
)

const (
	causeIndent = 5
	wideScreen  = 110
	// leastLinks is the room under which links and notes would be only scraps.
	leastLinks = 10
)

// columns holds the widths of the table's columns, gaps included. Links take the rest.
type columns struct{ name, update, runtime, ready, restarts, took int }

func (t *table) columns(width int) columns {
	name := max(t.nameWidth, len("All resources")) + 5
	switch {
	case width >= wideScreen:
		return columns{min(name, 40), 16, 18, 7, 10, 8}
	case width >= 72:
		return columns{min(name, width/4+4), 12, 11, 6, 3, 7}
	}
	return columns{name: min(name, width-23), update: 12, runtime: 11}
}

// split returns a canvas for each column of one row.
func (w columns) split(c canvas) (cells [7]canvas) {
	x, links := 0, c.width
	if c.width-(w.name+w.update+w.runtime+w.ready+w.restarts+w.took) < leastLinks {
		links = 0
	}
	for i, width := range [...]int{w.name, w.update, w.runtime, w.ready, w.restarts, w.took, links} {
		cells[i] = c.sub(x, 0, min(width, c.width-x)-1, 1)
		x += width
	}
	return cells
}

// drawTable returns the rows of c that it has used.
func (u *ui) drawTable(c canvas) int {
	t, widths := &u.table, u.table.columns(c.width)
	if u.zoomed {
		return u.drawRow(c, t.index, widths)
	}
	heads := [...]string{"   RESOURCE", "UPDATE", "RUNTIME", "READY", "↻", "TOOK", "LINKS"}
	if c.width >= wideScreen {
		heads[4] = "RESTARTS"
	}
	for i, cell := range widths.split(c) {
		cell.print(0, 0, span{heads[i], u.theme.faint})
	}
	list := c.rows(1, c.height)
	u.onWheel(c, func(rows int) { u.selectRow(t.index + rows/wheelRows) })
	fitsAll := u.firstRowFitting(len(t.rows)-1, list) == 0
	if !fitsAll {
		list.height--
	}
	t.top = min(max(t.top, u.firstRowFitting(t.index, list)), t.index, u.firstRowFitting(len(t.rows)-1, list))
	y, end := 0, t.top
	for ; end < len(t.rows) && (end == t.top || y+u.rowHeight(end, list.width) <= list.height); end++ {
		y += u.drawRow(list.rows(y, list.height), end, widths)
	}
	t.inSight = end - t.top
	if fitsAll {
		return 1 + y
	}
	u.drawOutOfSight(c.rows(c.height-1, 1), t.top, end)
	return c.height
}

// firstRowFitting returns the earliest row that can be at the top of c with row last in sight.
func (u *ui) firstRowFitting(last int, c canvas) int {
	first := last
	for room := c.height - u.rowHeight(last, c.width); first > 0; first-- {
		if room -= u.rowHeight(first-1, c.width); room < 0 {
			break
		}
	}
	return first
}

func (u *ui) rowHeight(index, width int) int {
	return 1 + len(u.linesUnder(u.table.rows[index], width))
}

// linesUnder returns the cause of a row's failure, or else the task that its cluster is going through.
func (u *ui) linesUnder(r row, width int) []line {
	lines := u.causeLines(r, width)
	if c := r.cluster(); len(lines) == 0 && c != nil && c.Task != nil {
		return []line{u.theme.taskLine(c, width-causeIndent-1)}
	}
	return lines
}

// drawOutOfSight fills the table's last row when there are more than fit: with a failure among them, if any.
func (u *ui) drawOutOfSight(c canvas, top, end int) {
	rows, t := u.table.rows, u.theme
	x := c.printRight(0, span{fmt.Sprintf(" %d–%d of %d ", top+1, end, len(rows)), t.faint})
	shown := map[*view.Resource]bool{}
	for _, r := range rows[top:end] {
		shown[r.resource()] = true
	}
	hidden := slices.DeleteFunc(slices.Clone(u.state.Resources), func(r *view.Resource) bool { return !failing(r) || shown[r] })
	if len(hidden) == 0 {
		return
	}
	if len(hidden) > 1 {
		x = c.sub(0, 0, x, 1).printRight(0, span{fmt.Sprintf(" +%d failing ", len(hidden)-1), t.bad})
	}
	headline, detail := u.cause(hidden[0])
	c.sub(0, 0, x, 1).print(1, 0, span{"✗ " + hidden[0].Name + "  ", t.bad.Bold(true)}, span{headline, t.bad}, span{"  " + detail, t.text})
	u.onClick(c, func() { u.goTo(hidden[0]) })
}

// drawRow returns the rows of c that it has used.
func (u *ui) drawRow(c canvas, index int, widths columns) int {
	r, t, causes := u.table.rows[index], u.theme, u.linesUnder(u.table.rows[index], c.width)
	selected := index == u.table.index
	u.onClick(c.rows(0, 1+len(causes)), func() {
		if u.zoomed {
			u.zoomed = false
		} else if u.selectRow(index); selected {
			u.open()
		}
	})
	switch r.kind {
	case allRow:
		c.print(3, 0, span{"All resources", t.strong})
	case groupRow:
		arrow := "▾ "
		if u.table.folded[r.group] {
			arrow = "▸ "
		}
		c.print(1, 0, append(line{{arrow, t.faint}, {r.group, t.strong}}, u.healthCounts(r.resources, false)...)...)
	case resourceRow:
		u.drawResource(widths.split(c), r.resource(), c.width >= wideScreen)
	}
	for i, text := range causes {
		c.sub(0, 0, c.width-1, c.height).print(causeIndent, 1+i, text...)
	}
	if len(causes) > 0 {
		c.print(causeIndent-2, 1, span{"└", t.rule})
	}
	if selected {
		c.print(0, 0, span{"▌", t.accent})
		if !u.zoomed {
			c.rows(0, 1).restyle(t.banded)
		}
	}
	return 1 + len(causes)
}

func (u *ui) drawResource(cells [7]canvas, r *view.Resource, wide bool) {
	t, status := u.theme, &r.Status
	name := span{" " + r.Name, t.text}
	if status.Disabled {
		name.style = t.faint
	}
	x := cells[0].print(1, 0, t.symbol(r.Health), name)
	if where := (line{{clusterSuffix(r), t.faint}}); x+where.width() <= cells[0].width {
		cells[0].print(x, 0, where...)
	}
	cells[1].print(0, 0, u.updateCell(status, cells[1].width)...)
	if status.Disabled {
		return
	}
	if r.LocalCluster != nil {
		cells[2].print(0, 0, t.nodeCell(r.LocalCluster, cells[2].width))
	} else {
		cells[2].print(0, 0, u.runtimeCell(r, wide))
		u.drawReplicas(cells[3], cells[4], status)
	}
	if status.Current != nil {
		cells[5].print(0, 0, span{u.since(status.Current.StartedAt.Time), t.accent})
	} else if len(status.History) > 0 && status.Update != tiltv1.UpdateStatusNotApplicable {
		last := status.History[0]
		cells[5].print(0, 0, span{took(last.FinishedAt.Sub(last.StartedAt.Time)), t.faint})
	}
	x = 0
	for _, link := range status.Links {
		start := x
		x = cells[6].print(x, 0, span{cmp.Or(link.Name, shortURL(link.URL)), t.url}) + 2
		u.onClick(cells[6].sub(start, 0, x-start-2, 1), func() { u.openURL(link.URL) })
	}
	if x+4 < cells[6].width {
		cells[6].print(x, 0, u.note(r))
	}
}

// clusterSuffix follows the name of a resource in one of several clusters, unless the name says which.
func clusterSuffix(r *view.Resource) string {
	if r.Cluster == "" || strings.HasSuffix(r.Name, "@"+r.Cluster) {
		return ""
	}
	return " on " + r.Cluster
}

func (u *ui) drawReplicas(ready, restarts canvas, status *joustv1.ResourceStatus) {
	t := u.theme
	if status.Replicas > 0 {
		count := span{fmt.Sprintf("%d/%d", status.ReadyReplicas, status.Replicas), t.text}
		if status.ReadyReplicas < status.Replicas {
			count.style = t.busy
		}
		ready.print(0, 0, count)
	}
	if status.Restarts > 0 {
		restarts.print(0, 0, span{strconv.Itoa(int(status.Restarts)), t.busy})
	} else if status.Replicas > 0 {
		restarts.print(0, 0, span{"0", t.faint})
	}
}

func (u *ui) updateCell(status *joustv1.ResourceStatus, width int) line {
	t := u.theme
	switch {
	case status.Disabled:
		return line{{"disabled", t.faint}}
	case status.Current != nil:
		share := u.progress(status)
		return append(t.bar(share, width-5), span{fmt.Sprintf(" %2d%%", int(share*100)), t.accent})
	case status.Update == tiltv1.UpdateStatusPending && status.Waiting != nil:
		return line{{"waiting", t.busy}}
	case status.Update == tiltv1.UpdateStatusPending, status.Update == tiltv1.UpdateStatusInProgress:
		return line{{"pending", t.busy}}
	case status.Update == tiltv1.UpdateStatusError:
		return line{{"failed", t.bad}}
	case status.Pending != nil && len(status.History) > 0:
		return line{{"changed", t.busy}}
	case status.Update == tiltv1.UpdateStatusOK:
		return line{{"updated", t.text}}
	case status.Update == tiltv1.UpdateStatusNone:
		return line{{"manual", t.faint}}
	}
	return line{{"–", t.faint}}
}

// progress guesses how far the update under way has come: by the parts that
// its steps have counted, else by how long the last like it took.
func (u *ui) progress(status *joustv1.ResourceStatus) float64 {
	const almost = 0.95
	current := status.Current
	var done, total int32
	for _, step := range current.Steps {
		done, total = done+step.Done, total+step.Total
	}
	if total > 0 {
		return min(almost, float64(done)/float64(total))
	}
	elapsed := max(0, u.now.Sub(current.StartedAt.Time).Seconds())
	for _, past := range status.History {
		if length := past.FinishedAt.Sub(past.StartedAt.Time).Seconds(); past.Error == "" && !past.Superseded && past.Method == current.Method {
			return min(almost, elapsed/max(length, 1))
		}
	}
	return almost * elapsed / (elapsed + 20) // nothing to go by: slower and slower
}

func (u *ui) runtimeCell(r *view.Resource, wide bool) span {
	t := u.theme
	var cell span
	switch r.Status.Runtime {
	case tiltv1.RuntimeStatusOK:
		if !r.Status.Running {
			return span{"ready", t.good}
		}
		return span{"running", t.good}
	case tiltv1.RuntimeStatusError:
		cell = span{"error", t.bad}
	case tiltv1.RuntimeStatusPending:
		if r.Status.LastDeployTime.IsZero() && r.Status.Replicas == 0 {
			return span{"–", t.faint} // nothing has been asked to run yet
		}
		cell = span{"pending", t.busy}
	default:
		return span{"–", t.faint}
	}
	for _, pod := range r.Pods {
		if wide && slices.Contains(r.Status.CurrentPods, pod.Name) && !podReady(pod) && pod.Status != "" && pod.Status != "Running" {
			return span{pod.Status, cell.style}
		}
	}
	return cell
}

// note is what else is worth a glance.
func (u *ui) note(r *view.Resource) span {
	t, status := u.theme, &r.Status
	switch {
	case status.Waiting != nil:
		return span{status.Waiting.Message, t.faint}
	case r.LocalCluster != nil && r.LocalCluster.Task != nil: // it has a line of its own
	case len(r.Scaling) > 0:
		return span{r.Scaling[0].Reason, t.faint}
	case status.Current != nil && len(status.Current.Steps) > 0:
		step := status.Current.Steps[len(status.Current.Steps)-1]
		return span{strings.TrimSuffix(step.Name+": "+step.Detail, ": "), t.faint}
	case status.Runtime == tiltv1.RuntimeStatusPending:
		return span{status.RuntimeMessage, t.faint}
	}
	if all := warnings(r); len(all) > 0 {
		return span{"! " + all[0], t.busy}
	}
	if !joustv1.UpdatesByItself(status.TriggerMode) && status.Update != tiltv1.UpdateStatusNone {
		return span{"manual", t.faint}
	}
	return span{}
}

// warnings are those of the resource, its forwards and its last update.
func warnings(r *view.Resource) []string {
	all := slices.Clone(r.Warnings)
	for _, f := range r.Forwards {
		if f.Error != "" {
			all = append(all, fmt.Sprintf("port %d: %s", f.LocalPort, f.Error))
		}
	}
	if len(r.Status.History) > 0 {
		all = append(all, r.Status.History[0].Warnings...)
	}
	return all
}
