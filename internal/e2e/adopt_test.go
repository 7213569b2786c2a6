package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/plumline/plumline/internal/dbtest"
)

func TestATableThatTheUserMadeIsUsedAsItIs(t *testing.T) {
	eachPair(t, func(t *testing.T, src *dbtest.Source, dst *dbtest.Target) {
		layout := `PARTITION BY RANGE (day); CREATE TABLE sales_old PARTITION OF sales FOR VALUES FROM (MINVALUE) TO ('2021-01-01');
			CREATE TABLE sales_new PARTITION OF sales DEFAULT`
		if dst.Server.IsGreenplum() {
			layout = `WITH (appendonly = true, orientation = column) DISTRIBUTED BY (shop)
				PARTITION BY RANGE (day) (PARTITION old END ('2021-01-01'::date), DEFAULT PARTITION new)`
		} else if !dst.Server.AtLeast("11") {
			layout = ""
		}
		dst.Exec(t, fmt.Sprintf(`SET ROLE %s; CREATE SCHEMA %s; SET search_path = %[2]s;
			CREATE TABLE sales (note text DEFAULT 'new', day date, shop text, amount smallint, id bigint) %s;
			INSERT INTO sales VALUES ('kept', '2020-05-05', '1', 99, 1), ('same', '2020-06-06', '2', 20, 2), ('gone', '2020-07-07', '9', 9, 9);
			CREATE VIEW total AS SELECT sum(amount) FROM sales; RESET ROLE`, dst.User, src.Name, layout))
		p := running(t, src, dst, `CREATE TABLE sales (id INT PRIMARY KEY, shop INT, day DATE, amount INT);
			INSERT INTO sales VALUES (1, 1, '2020-05-05', 10), (2, 2, '2020-06-06', 20), (3, 3, '2021-03-03', 30)`, "adopt: true")
		const all = "SELECT * FROM sales ORDER BY id"
		p.shows(all, "kept|2020-05-05|1|10|1; same|2020-06-06|2|20|2; new|2021-03-03|3|30|3")

		src.Exec(t, "UPDATE sales SET shop = 7, day = '2022-02-02' WHERE id = 1; DELETE FROM sales WHERE id = 3; INSERT INTO sales VALUES (4, 4, '2019-01-01', 40)")
		p.wait()
		p.shows(all, "kept|2022-02-02|7|10|1; same|2020-06-06|2|20|2; new|2019-01-01|4|40|4")
		p.shows("SELECT * FROM total", "70")
		p.command(0, "verify")

		src.Exec(t, "UPDATE sales SET amount = 70000 WHERE id = 4")
		p.await("sales", "failed", "smallint")
		if reason := p.table("sales").Reason; strings.Contains(reason, "70000") {
			t.Errorf("row data shows in the status: %s", reason)
		}
		p.shows("SELECT strpos(reason, '«4»'), strpos(reason, 'amount') > 0 FROM plumline.tables", "0|t")
		p.shows("SELECT * FROM total", "70")
	})
}
