// Package web holds the built web UI. `npm run build` in this folder makes dist from src.
package web

import _ "embed"

// The files of the app.
var (
	//go:embed dist/index.html
	Index []byte
	//go:embed dist/assets/app.js
	Script []byte
	//go:embed dist/assets/app.css
	Styles []byte
	// Licenses are those of the libraries in Script.
	//go:embed dist/licenses.md
	Licenses []byte
)
