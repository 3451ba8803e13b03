package tui

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/joust-dev/joust/internal/termtext"
	"github.com/joust-dev/joust/internal/view"
)

// drawHeader gives up words, then the clock, before it cuts anything short.
func (u *ui) drawHeader(c canvas) {
	t, project := u.theme, u.state.Project
	left := line{{" joust ", t.accent.Bold(true)}, {" " + project.Name, t.strong}}
	lead := "  on "
	for _, cluster := range u.state.Clusters {
		name := cmp.Or(cluster.Context, cluster.Name)
		if cluster.Namespace != "" && cluster.Namespace != "default" && c.width >= 100 {
			name += "/" + cluster.Namespace
		}
		if cluster.Error != "" {
			left = append(left, span{"  ✗ " + name, t.bad})
		} else if cluster.Context != "" {
			left, lead = append(left, span{lead, t.faint}, span{name, t.text}), ", "
		}
	}
	address := span{strings.TrimSuffix(project.WebURL, "/"), t.url}
	clock := span{u.now.Format("  15:04 "), t.faint}
	counts := u.healthCounts(u.state.Resources, true)
	tooWide := func() bool { return left.width()+counts.width()+line{address, clock}.width()+4 > c.width }
	if tooWide() {
		counts = u.healthCounts(u.state.Resources, false)
	}
	if tooWide() {
		address.text = shortURL(address.text)
	}
	if tooWide() {
		clock.text = " "
	}
	x := c.printRight(0, address, clock)
	u.onClick(c.sub(x, 0, line{address}.width(), 1), func() { u.openURL(project.WebURL) })
	x = c.sub(0, 0, x-3, 1).printRight(0, counts...)
	c.sub(0, 0, x-1, 1).print(0, 0, left...)
}

var healthOrder = [...]view.Health{
	view.HealthError, view.HealthUpdating, view.HealthPending, view.HealthOK, view.HealthIdle, view.HealthDisabled,
}

func (u *ui) healthCounts(resources []*view.Resource, withWords bool) (counts line) {
	for _, health := range healthOrder {
		n := 0
		for _, r := range resources {
			if r.Health == health {
				n++
			}
		}
		if n == 0 {
			continue
		}
		symbol := u.theme.symbol(health)
		counts = append(counts, span{fmt.Sprintf("  %s %d", symbol.text, n), symbol.style})
		if word := string(health); withWords {
			if health == view.HealthError {
				word = "failing"
			}
			counts = append(counts, span{" " + word, u.theme.faint})
		}
	}
	return counts
}

// drawBanner says what is wrong with the daemon or its cluster, and returns the rows used.
func (u *ui) drawBanner(c canvas) int {
	var trouble string
	for _, cluster := range u.state.Clusters {
		if cluster.Error != "" {
			trouble = cluster.Error
		}
	}
	if u.lost != nil {
		trouble = "The daemon has gone away. Reconnecting… What is shown may be out of date."
	}
	if trouble == "" {
		return 0
	}
	style := u.theme.bad.Reverse(true)
	c.rows(0, 1).fill(" ", style)
	c.print(0, 0, span{" ✗ " + trouble, style})
	return 1
}

func (u *ui) drawTabs(c canvas) {
	t, rule := u.theme, u.theme.rule
	if u.zoomed {
		rule = t.accent
	}
	c.fill("─", rule)
	x := 1
	for i, name := range tabNames {
		if tab(i) == podsTab && u.table.current().cluster() != nil {
			name = "Nodes"
		}
		label := line{{fmt.Sprintf(" %d ", i+1), t.faint}, {name + " ", t.faint}}
		if tab(i) == u.tab {
			label = line{{fmt.Sprintf(" %d %s ", i+1, name), t.accent.Reverse(true).Bold(true)}}
		}
		u.onClick(c.sub(x, 0, label.width(), 1), func() { u.showTab(tab(i)) })
		x = c.print(x, 0, label...)
	}
	room := c.sub(x+1, 0, c.width-x-2, 1)
	room.printRight(0, t.joinWithin(room.width, u.paneStatus())...)
}

// joinWithin puts dots between items, and shortens the longest until all fit.
func (t *theme) joinWithin(width int, items []span) (joined line) {
	for longest := width; longest == width || longest > 1 && joined.width() > width; longest-- {
		joined = line{{" ", t.text}}
		for _, item := range items {
			joined = append(joined, span{termtext.Truncate(termtext.Plain(item.text), longest), item.style}, span{" · ", t.faint})
		}
		joined[len(joined)-1].text = " "
	}
	return joined
}

// paneStatus lists what the pane shows, and how that is narrowed.
func (u *ui) paneStatus() []span {
	subject := u.table.current().title()
	if u.tab == yamlTab && u.object.kind != "" {
		subject = u.object.kind + "/" + u.object.name
	}
	items := []span{{subject, u.theme.strong}}
	if u.search != nil {
		items = append(items, span{"/" + u.searchText, u.theme.busy})
	}
	if u.tab == logsTab {
		items = append(items, u.logStatus()...)
	}
	return items
}

// A hint is a key, and what it would do now.
type hint struct {
	key, label string
	run        func(*ui)
}

func (u *ui) drawFooter(c canvas) {
	if left := u.noticeEnds.Sub(u.now); u.notice.text != "" && (left > 0 || u.noticeEnds.IsZero()) {
		if left > 0 {
			u.redrawWithin(left)
		}
		c.print(1, 0, u.notice)
		return
	}
	if u.dialog != nil {
		u.drawHints(c, u.dialog.hints())
		return
	}
	always := []hint{{":", "commands", (*ui).openPalette}, {"?", "help", (*ui).openHelp}, {"q", "quit", (*ui).leave}}
	if u.options.Reconnect != nil {
		always[2].label = "detach"
	}
	if c.width < 100 {
		always = always[1:]
	}
	width := 0
	for _, h := range always {
		width += u.hintLine(h).width()
	}
	u.drawHints(c.sub(c.width-width, 0, width, 1), always)
	u.drawHints(c.sub(0, 0, c.width-width, 1), u.hints())
}

func (u *ui) hintLine(h hint) line {
	return line{{" " + h.key, u.theme.accent.Bold(true)}, {" " + h.label + " ", u.theme.faint}}
}

// drawHints draws as many as fit whole.
func (u *ui) drawHints(c canvas, hints []hint) {
	x := 0
	for _, h := range hints {
		label := u.hintLine(h)
		if x+label.width() > c.width {
			return
		}
		if h.run != nil {
			u.onClick(c.sub(x, 0, label.width(), 1), func() { h.run(u) })
		}
		x = c.print(x, 0, label...)
	}
}
