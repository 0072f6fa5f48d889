"""Records that were published inside a transaction, until Kafka has them."""

from typing import Any

from django.db import models
from django.db.backends.ddl_references import Statement, Table
from django.db.models.functions import Now


class NumberedAtCommit(models.BaseConstraint):
    """Gives each new row its final `id` as its transaction commits.

    Ids then follow the order of commits, and so of the changes that the records announce, with no
    lock that could block or deadlock the application.
    """

    def create_sql(self, model: Any, schema_editor: Any) -> Any:
        # A scan that was planned while the table was empty would make large commits quadratic.
        return Statement(
            "CREATE OR REPLACE FUNCTION %(name)s() RETURNS trigger LANGUAGE plpgsql"
            " SET enable_seqscan = off"
            " AS 'BEGIN UPDATE %(table)s SET id = DEFAULT WHERE id = NEW.id; RETURN NULL; END';"
            " CREATE CONSTRAINT TRIGGER %(name)s AFTER INSERT ON %(table)s INITIALLY DEFERRED"
            " FOR EACH ROW EXECUTE FUNCTION %(name)s()",
            name=self.name,
            table=Table(model._meta.db_table, schema_editor.quote_name),
        )

    def constraint_sql(self, model: Any, schema_editor: Any) -> str:
        schema_editor.deferred_sql.append(self.create_sql(model, schema_editor))
        return ""

    def remove_sql(self, model: Any, schema_editor: Any) -> Any:
        return Statement("DROP FUNCTION %(name)s CASCADE", name=self.name)

    def validate(self, *args: Any, **kwargs: Any) -> None:
        """No row can break it."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, NumberedAtCommit) and other.name == self.name


class Outbox(models.Model):
    topic = models.TextField()
    key = models.BinaryField(null=True)
    value = models.BinaryField(null=True)
    #: A map in MessagePack.
    headers = models.BinaryField()
    #: A hash of topic and key, since a key can be too long for an index. Null with no key.
    key_hash = models.BigIntegerField(null=True, db_index=True)
    published = models.DateTimeField(db_default=Now())

    #: Set once Kafka has refused the record. Until it is sent or deleted, it holds its key.
    retry_at = models.DateTimeField("next attempt", null=True)
    refusal = models.TextField(db_default="")
    #: The topic as a whole is at fault, so all of its records are held.
    holds_topic = models.BooleanField(db_default=False)

    class Meta:
        verbose_name = "outbox record"
        default_permissions = ("view", "delete")
        required_db_vendor = "postgresql"
        constraints = [NumberedAtCommit(name="datastreams_outbox_number")]
        indexes = [
            models.Index(
                fields=["retry_at"],
                name="datastreams_outbox_refused",
                condition=models.Q(retry_at__isnull=False),
            )
        ]

    def __str__(self) -> str:
        return f"Record {self.pk} for {self.topic}"
