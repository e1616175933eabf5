import com.mongodb.client.MongoClients;
import java.nio.file.Files;
import java.nio.file.Path;
import org.bson.BsonArray;
import org.bson.BsonDocument;

/** Runs a JSON file's commands in the database `shop`, on a new server once that is a replica set of one. */
public class MongoCommands {
    public static void main(String[] arguments) throws Exception {
        try (var client = MongoClients.create(arguments[0])) {
            var admin = client.getDatabase("admin");
            var hello = BsonDocument.parse("{hello: 1}");
            if (!admin.runCommand(hello).containsKey("setName")) admin.runCommand(BsonDocument.parse("{replSetInitiate: {}}"));
            while (!admin.runCommand(hello).getBoolean("isWritablePrimary")) Thread.sleep(100);
            for (var command : BsonArray.parse(Files.readString(Path.of(arguments[1])))) {
                client.getDatabase("shop").runCommand(command.asDocument());
            }
        }
    }
}
