package pgsource

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/plumline/plumline/internal/config"
	"github.com/plumline/plumline/internal/schema"
	"github.com/plumline/plumline/internal/source"
)

// A Publisher keeps a pipeline's publications in line with the source's tables. It is safe for concurrent use.
type Publisher struct {
	config *config.Config
	wanted func(schema.Name) bool
	// own holds the publications of all changes and of inserts alone, unless the config names one.
	own []ownPublication
	// changing is held while a publication is altered.
	changing sync.Mutex
}

type ownPublication struct{ name, actions string }

// NewPublisher returns the publisher of the pipeline whose objects on the source have the given name.
func NewPublisher(cfg *config.Config, name string, wanted func(schema.Name) bool) *Publisher {
	p := &Publisher{config: cfg, wanted: wanted}
	if cfg.Postgres.Publication == "" {
		p.own = []ownPublication{{name, "insert, update, delete, truncate"}, {name + "_inserts", "insert, truncate"}}
	}
	return p
}

// Names returns those of the publications to follow.
func (p *Publisher) Names() []string {
	if p.own == nil {
		return []string{p.config.Postgres.Publication}
	}
	return []string{p.own[0].name, p.own[1].name}
}

// A publication is a row of pg_publication, with its members.
type publication struct {
	name, stamp string
	// adds says that it carries inserts and truncations, and changes that it carries updates and deletes.
	allTables, adds, changes, viaRoot bool
	// entries holds an ID of each membership, by the OID of the table or schema.
	entries  map[uint32]string
	names    map[uint32]string
	filtered map[uint32]bool
}

// read returns the publications in the order of their Names, with nil for one that does not exist.
// Of their tables it reads those that meet a condition on prrelid.
func (p *Publisher) read(ctx context.Context, c *Conn, tables string) ([]*publication, error) {
	viaRoot, filtered, schemas := "false", "false", ""
	if c.Version >= 130000 {
		viaRoot = "pubviaroot"
	}
	if c.Version >= 150000 {
		filtered, schemas = "prqual IS NOT NULL OR prattrs IS NOT NULL", "UNION ALL SELECT pnpubid, pnnspid, oid, '', false FROM pg_publication_namespace"
	}
	var found []*publication
	for _, name := range p.Names() {
		rows, err := c.Query(ctx, `SELECT p.xmin, puballtables, pubinsert AND pubtruncate, pubupdate AND pubdelete, `+viaRoot+`, e.* FROM pg_publication p
			LEFT JOIN (SELECT prpubid, prrelid, oid, prrelid::regclass::text, `+filtered+` FROM pg_publication_rel WHERE `+tables+` `+schemas+`) e ON prpubid = p.oid
			WHERE pubname = `+Literal(name))
		if err != nil {
			return nil, err
		}
		var pub *publication
		for _, v := range rows {
			if pub == nil {
				pub = &publication{name, v[0], v[1] == "t", v[2] == "t", v[3] == "t", v[4] == "t", map[uint32]string{}, map[uint32]string{}, map[uint32]bool{}}
			}
			if member := oid(v[6]); member != 0 {
				pub.entries[member], pub.names[member], pub.filtered[member] = v[7], v[8], v[9] == "t"
			}
		}
		found = append(found, pub)
	}
	return found, nil
}

// intact reports whether the publications exist, and the daemon's own are as it made them.
func (p *Publisher) intact(found []*publication) bool {
	if slices.Contains(found, nil) {
		return false
	}
	return p.own == nil || found[0].adds && found[0].changes && found[1].adds && !found[1].changes && !found[0].viaRoot && !found[1].viaRoot
}

func (p *Publisher) errMissing() error {
	if p.own == nil {
		return fmt.Errorf("the source has no publication %s; create it, or remove postgres.publication from the config", p.Names()[0])
	}
	return source.Interrupted(errors.New("the pipeline's publication on the source was dropped or altered"))
}

// make creates the daemon's own publications anew.
func (p *Publisher) make(ctx context.Context, c *Conn) error {
	if p.own == nil {
		return nil
	}
	sql := p.dropText()
	for _, own := range p.own {
		generated := ""
		if c.Version >= logsGenerated {
			generated = ", publish_generated_columns = stored"
		}
		sql += fmt.Sprintf("; CREATE PUBLICATION %s WITH (publish = '%s'%s)", Quote(own.name), own.actions, generated)
	}
	err := c.Exec(ctx, sql)
	if code(err) == codeDenied {
		return c.errCannotPublish()
	}
	return err
}

func (s *Server) errCannotPublish() error {
	return fmt.Errorf("the account may not create a publication; run GRANT CREATE ON DATABASE %s TO %s, or name one in postgres.publication", Quote(s.Database), s.account)
}

func (p *Publisher) dropText() string {
	return fmt.Sprintf("DROP PUBLICATION IF EXISTS %s, %s", Quote(p.own[0].name), Quote(p.own[1].name))
}

// A survey is the tables and the publications as of one moment.
type survey struct {
	*catalog
	publications []*publication
}

// survey reads all tables, or only the one that has the OID or a partition with it.
func (p *Publisher) survey(ctx context.Context, c *Conn, only uint32) (s survey, err error) {
	condition, members := allTables, "true"
	if only != 0 {
		condition += fmt.Sprintf(" AND c.oid = coalesce(pg_partition_root(%d::oid), %[1]d::oid)", only)
	}
	err = c.atOnce(ctx, func() (err error) {
		if s.catalog, err = c.readCatalog(ctx, condition); err != nil {
			return err
		}
		if only != 0 {
			members = "prrelid = ANY (" + s.oids + ")"
		}
		s.publications, err = p.read(ctx, c, members)
		return err
	})
	if err == nil && !p.intact(s.publications) {
		err = p.errMissing()
	}
	return s, err
}

// Survey returns the definitions of all tables, after it has published those that should stream and
// withdrawn those that cannot.
func (p *Publisher) Survey(ctx context.Context, c *Conn) ([]*schema.Table, error) {
	p.changing.Lock()
	defer p.changing.Unlock()
	s, err := p.survey(ctx, c, 0)
	if err != nil {
		return nil, err
	}
	statements := p.amendments(s)
	for _, sql := range statements {
		// The wait outlasts deadlock_timeout, after which an autovacuum gives way. It holds up no writer.
		err := c.Exec(ctx, "SET LOCAL lock_timeout = '1500ms'; "+sql)
		if err != nil && (code(err) == "" || source.Transient(err) && code(err) != codeLockTimeout) {
			return nil, err
		}
	}
	if statements != nil {
		if s, err = p.survey(ctx, c, 0); err != nil {
			return nil, err
		}
	}
	tables := make([]*schema.Table, len(s.roots))
	for i, r := range s.roots {
		tables[i] = p.table(s, r)
	}
	return tables, nil
}

// Lookup returns the definition of the table that has the OID, or has a partition with it, or nil.
func (p *Publisher) Lookup(ctx context.Context, c *Conn, oid uint32) (*schema.Table, error) {
	s, err := p.survey(ctx, c, oid)
	if err != nil || len(s.roots) == 0 {
		return nil, err
	}
	return p.table(s, s.roots[0]), nil
}

// amendments returns the statements that put the daemon's own publications right. Withdrawals come
// first, since the source refuses updates of a published table that has lost its identity.
func (p *Publisher) amendments(s survey) (statements []string) {
	if p.own == nil {
		return nil
	}
	var additions []string
	needed := [2]map[uint32]bool{{}, {}}
	for _, r := range s.roots {
		insertOnly, _ := p.config.PostgresFor(r.name)
		if !p.wanted(r.name) || !r.readable || r.secured || p.obstacle(s.catalog, r, insertOnly) != "" {
			continue
		}
		i := place(insertOnly)
		for _, entry := range s.entries(r, insertOnly) {
			if needed[i][entry.oid] = true; s.publications[i].entries[entry.oid] == "" {
				additions = append(additions, fmt.Sprintf("ALTER PUBLICATION %s ADD TABLE ONLY %s", Quote(p.own[i].name), qualify(entry.name)))
			}
		}
	}
	for i, pub := range s.publications {
		for oid, name := range pub.names {
			if name != "" && (!needed[i][oid] || pub.filtered[oid]) {
				statements = append(statements, fmt.Sprintf("ALTER PUBLICATION %s DROP TABLE ONLY %s", Quote(pub.name), name))
			}
		}
	}
	return append(statements, additions...)
}

// place returns that of a table's publication among the daemon's own.
func place(insertOnly bool) int {
	if insertOnly {
		return 1
	}
	return 0
}

// obstacle adds to the catalog's what keeps the daemon from publishing a table.
func (p *Publisher) obstacle(cat *catalog, r *relation, insertOnly bool) string {
	obstacle := cat.obstacle(r, insertOnly)
	for _, entry := range cat.entries(r, insertOnly) {
		if obstacle == "" && p.own != nil && !entry.owned {
			return fmt.Sprintf("only its owner may publish it; to stream it, run GRANT %s TO %s, or name a publication in postgres.publication", entry.owner, cat.server.account)
		}
	}
	return obstacle
}

// table gives a root's definition, with how its changes are published.
func (p *Publisher) table(s survey, r *relation) *schema.Table {
	t := s.table(r)
	relation := t.Postgres
	relation.InsertOnly, _ = p.config.PostgresFor(r.name)
	relation.Periodic = p.obstacle(s.catalog, r, relation.InsertOnly)
	pub := s.publications[min(place(relation.InsertOnly), len(s.publications)-1)]
	if pub == nil {
		return t
	}
	for i, leaf := range r.leaves {
		part, filtered := &relation.Parts[i], false
		for _, oid := range append([]uint32{leaf.oid, leaf.namespace, r.namespace}, leaf.above...) {
			part.Member, filtered = cmp.Or(part.Member, pub.entries[oid]), filtered || pub.filtered[oid]
		}
		if part.Direct = pub.entries[leaf.oid] != ""; pub.allTables || part.Member != "" {
			part.Member += "@" + pub.stamp
		}
		switch name := Quote(pub.name); {
		case relation.Periodic != "":
		case part.Member == "" && p.own != nil:
			relation.Periodic = "it could not be published yet, as happens while another session alters or vacuums it"
		case part.Member == "":
			relation.Periodic = fmt.Sprintf("the publication lacks it; to stream it, run ALTER PUBLICATION %s ADD TABLE %s", name, qualify(leaf.name))
		case filtered:
			relation.Periodic = "the publication has a row filter or column list for it; to stream it, publish it whole, and shape it by a rule"
		case pub.viaRoot && relation.Partitioned:
			relation.Periodic = fmt.Sprintf("the publication hides the truncation of its partitions; to stream it, run ALTER PUBLICATION %s SET (publish_via_partition_root = false)", name)
		case !pub.adds || !pub.changes && !relation.InsertOnly:
			relation.Periodic = fmt.Sprintf("the publication leaves out some changes; to stream it, run ALTER PUBLICATION %s SET (publish = 'insert, update, delete, truncate')", name)
		}
	}
	return t
}

// forgetsJoins reports whether the server has the fault by which a transaction that was open while a
// table was published hides that table's later changes, until some publication gains or loses a table.
func (s *Server) forgetsJoins() bool {
	mended, known := map[int]int{13: 21, 14: 18, 15: 13, 16: 9, 17: 5}[s.Version/10000]
	return s.Version < 130000 || known && s.Version%10000 < mended
}

// Settle returns once each change of a published table is either visible to new queries or sure to
// come in the stream. A transaction that wrote before the table was published is in no stream.
func (p *Publisher) Settle(ctx context.Context, c *Conn, t *schema.Table, waiting func()) error {
	if err := c.AwaitWriters(ctx, t, waiting); err != nil || p.own == nil || !c.forgetsJoins() || t.Postgres.Parts == nil {
		return err
	}
	// Only a change of members clears what the server has cached. This one is undone as it commits.
	other, part := Quote(p.own[place(!t.Postgres.InsertOnly)].name), qualify(t.Postgres.Parts[0].Name)
	if err := c.Exec(ctx, fmt.Sprintf("ALTER PUBLICATION %s ADD TABLE ONLY %s; ALTER PUBLICATION %[1]s DROP TABLE ONLY %[2]s", other, part)); err != nil {
		return err
	}
	return c.AwaitWriters(ctx, t, waiting)
}
