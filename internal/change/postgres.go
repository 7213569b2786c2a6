package change

// PostgresServer begins the Server of a position in PostgreSQL's WAL. Its Offset is the LSN, its File
// the slot, and its FileCreated the timeline.
const PostgresServer = "postgres:"
