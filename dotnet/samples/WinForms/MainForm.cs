using System.Drawing;
using System.Windows.Forms;
using KilnException = Kiln.KilnException;

namespace WinForms;

/// <summary>The window: a button that opens a picture, the picture with its defects marked, and a message.</summary>
internal sealed class MainForm : Form
{
    private const string PictureFilter = "Pictures|*.png;*.jpg;*.jpeg;*.bmp;*.tif;*.tiff|All files|*.*";

    private readonly DefectFinder _finder;

    public MainForm(DefectFinder finder)
    {
        _finder = finder;
        Text = "Kiln";
        Font = SystemFonts.MessageBoxFont;
        ClientSize = new(600, 456);
        MinimumSize = new(360, 240);

        var bar = new Panel { Dock = DockStyle.Bottom, Height = 56, Padding = new(8) };
        bar.Controls.AddRange([Message, OpenButton]);
        Controls.AddRange([Picture, bar]);
        OpenButton.Click += async (_, _) => await ChooseAsync();
    }

    public Button OpenButton { get; } = new() { Text = "&Open...", Dock = DockStyle.Left, Width = 96 };

    public PictureBox Picture { get; } = new()
    {
        Dock = DockStyle.Fill,
        SizeMode = PictureBoxSizeMode.Zoom,
        BackColor = Color.Black,
    };

    public Label Message { get; } = new()
    {
        Dock = DockStyle.Fill,
        TextAlign = ContentAlignment.MiddleLeft,
        Padding = new(8, 0, 0, 0),
        AutoEllipsis = true,
        UseMnemonic = false,
    };

    /// <summary>Shows the defects in a picture, or why that cannot be done. Call it on the UI thread.</summary>
    public async Task OpenAsync(string path)
    {
        OpenButton.Enabled = false;
        Present(null, $"Looking at {path}...", SystemColors.ControlText);
        try
        {
            Finding finding = await _finder.FindAsync(path);
            Present(finding.Overlay, $"{Path.GetFileName(path)}: {finding.Summary}", SystemColors.ControlText);
        }
        // GDI+ refuses a bitmap that is too large with either of the last two.
        catch (Exception e) when (e is KilnException or ArgumentException or OutOfMemoryException)
        {
            Present(null, e.Message, Color.Firebrick);
        }
        catch (OperationCanceledException)
        {
            // The program is ending.
        }

        if (!IsDisposed)
        {
            OpenButton.Enabled = true;
            OpenButton.Select();
        }
    }

    protected override void Dispose(bool disposing)
    {
        Image? overlay = disposing ? Picture.Image : null;
        base.Dispose(disposing);
        overlay?.Dispose();
    }

    private async Task ChooseAsync()
    {
        using var dialog = new OpenFileDialog { Filter = PictureFilter };
        if (dialog.ShowDialog(this) == DialogResult.OK)
        {
            await OpenAsync(dialog.FileName);
        }
    }

    private void Present(Bitmap? overlay, string message, Color color)
    {
        // The window may have been closed during the run.
        if (IsDisposed)
        {
            overlay?.Dispose();
            return;
        }

        Image? previous = Picture.Image;
        Picture.Image = overlay;
        previous?.Dispose();
        Message.Text = message;
        Message.ForeColor = color;
    }
}
