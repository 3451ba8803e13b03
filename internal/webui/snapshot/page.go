package snapshot

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/joust-dev/joust/internal/webui/wire"
	"github.com/joust-dev/joust/web"
)

const doctype = "<!doctype html>"

const pageFormat = doctype + `
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src '%s'; style-src '%s'; img-src data:; base-uri 'none'; form-action 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>joust snapshot</title>
<link rel="icon" href="data:,">
<style>%s</style>
</head>
<body>
<div id="app"></div>
<script type="application/json" id="snapshot">%s</script>
<script type="module">%s</script>
</body>
</html>
`

// render returns a page that holds the app and its data, and may load nothing.
func render(snapshot wire.Snapshot) ([]byte, error) {
	// Marshal escapes "<", so no log line can end the element that holds it.
	data, err := json.Marshal(snapshot)
	if err != nil {
		return nil, err
	}
	script := strings.NewReplacer("</script", `<\/script`, "<!--", `\x3C!--`).Replace(string(web.Script))
	return fmt.Appendf(nil, pageFormat, policyHash([]byte(script)), policyHash(web.Styles), web.Styles, data, script), nil
}

func policyHash(content []byte) string {
	sum := sha256.Sum256(content)
	return "sha256-" + base64.StdEncoding.EncodeToString(sum[:])
}
