package configs_test

import (
	"testing"

	"github.com/plumline/plumline/internal/config"
)

func TestTheShapingExamplesAreValid(t *testing.T) {
	t.Setenv("PLUMLINE_MASK_KEY", "a key that is long enough")
	for _, name := range []string{"shards.yaml", "masking.yaml"} {
		cfg, err := config.Load(name)
		if err == nil {
			err = cfg.Validate()
		}
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}
