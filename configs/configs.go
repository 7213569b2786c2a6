// Package configs holds the example settings and the files for running Plumline as a monitored service.
package configs

import _ "embed"

// Minimal is the short commented config that `plumline init` writes.
//
//go:embed minimal.yaml
var Minimal string
