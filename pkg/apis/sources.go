package apis

import "embed"

// Sources holds the Go files of the API groups. Their comments document the API at
// run time, so there is no generated copy that could go stale.
//
//go:embed */*/*.go
var Sources embed.FS
