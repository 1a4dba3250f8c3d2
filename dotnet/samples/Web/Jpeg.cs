namespace Kiln.Samples.Web;

internal static class Jpeg
{
    /// <summary>Kiln encodes only to files, so this goes through a folder that no other user can read.</summary>
    public static byte[] Encode(Image image)
    {
        DirectoryInfo folder = Directory.CreateTempSubdirectory("kiln-web-");
        try
        {
            string path = Path.Combine(folder.FullName, "overlay.jpg");
            image.Save(path);
            return File.ReadAllBytes(path);
        }
        finally
        {
            folder.Delete(recursive: true);
        }
    }
}
