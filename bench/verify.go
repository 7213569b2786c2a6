package main

// measureVerify relies on the exit status, which is 0 only if the table is equal.
func measureVerify(b *bench) ([]result, error) {
	return b.eachTable("verify", func(p pipeline, _ string, r *result) error {
		snapshot, err := measure(p.daemon, p.command("snapshot"))
		if err != nil {
			return err
		}
		if err := p.settle(); err != nil {
			return err
		}
		r.baselineName, r.baseline = "the snapshot", snapshot.wall
		r.usage, err = measure(p.daemon, p.command("verify"))
		return err
	})
}
